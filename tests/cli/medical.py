"""Medical files as nibabel, pydicom and SimpleITK make them. A placement takes an x, y, z index to LPS."""

from pathlib import Path

import numpy as np
import pytest
from support import report

nibabel = pytest.importorskip("nibabel")
pydicom = pytest.importorskip("pydicom")
sitk = pytest.importorskip("SimpleITK")

TO_RAS = np.diag([-1.0, -1, 1, 1])


def placement(axes, origin=(-12.5, 30, 7)):
    return np.vstack([np.column_stack([axes, origin]), [0, 0, 0, 1]])


def rotation(seed):
    turn = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    return turn * np.sign(np.linalg.det(turn))


def tilted(degrees, spacing=(0.8, 0.6, 2)):
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[1, 0, 0], [0, cosine, 0], [0, sine, 1]]) * spacing


OBLIQUE = placement(rotation(1) * [0.8, 0.6, 2])
MIRRORED = placement(rotation(2) * [0.8, -0.6, 2])
SHEARED = placement(tilted(-18.5))


def noise(dtype=np.int16, shape=(5, 6, 7)):
    return np.random.default_rng(0).integers(0, 120, shape).astype(dtype)


def itk_placement(image):
    return placement(np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin())


def our_placement(path):
    found = report("info", path)["array"]["placement"]
    return placement(np.array(found["direction"]) * found["spacing"], found["origin"])


def save_itk(path, values, where=OBLIQUE, compress=False):
    image = sitk.GetImageFromArray(values, isVector=values.ndim == 4)
    spacing = np.linalg.norm(where[:3, :3], axis=0)
    image.SetSpacing(spacing)
    image.SetOrigin(where[:3, 3])
    image.SetDirection((where[:3, :3] / spacing).ravel())
    sitk.WriteImage(image, path, compress)
    return path


def save_nibabel(path, values, where=OBLIQUE):
    nibabel.Nifti1Image(values.T, TO_RAS @ where).to_filename(path)
    return path


def decimals(numbers):
    return [f"{number:.9g}" for number in numbers]


def dicom_slice(values, where, index=0, **fields):
    """The slice at `index` of a CT series, which stores values + 1024."""
    spacing = np.linalg.norm(where[:3, :2], axis=0)
    data = pydicom.Dataset()
    data.file_meta = pydicom.dataset.FileMetaDataset()
    data.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    data.SOPClassUID, data.SOPInstanceUID = pydicom.uid.CTImageStorage, f"1.2.3.4.{index + 1}"
    data.Modality, data.SeriesInstanceUID, data.SeriesNumber = "CT", "1.2.3", 2
    data.ImagePositionPatient = decimals(where[:3] @ [0, 0, index, 1])
    data.ImageOrientationPatient = decimals((where[:3, :2] / spacing).T.ravel())
    data.PixelSpacing = decimals(spacing[::-1])
    data.Rows, data.Columns = values.shape[-2:]
    data.SamplesPerPixel, data.PhotometricInterpretation = 1, "MONOCHROME2"
    data.BitsAllocated, data.BitsStored, data.HighBit, data.PixelRepresentation = 16, 12, 11, 0
    data.RescaleSlope, data.RescaleIntercept = 1, -1024
    data.PixelData = (values + 1024).astype("<u2").tobytes()
    data.update(fields)
    return data


def save_dicom(folder, values, where=OBLIQUE, edit=lambda data, index: None):
    """The files have no extension, and their names are in another order than their positions."""
    Path(folder).mkdir(exist_ok=True)
    paths = [Path(folder, f"IM{number}") for number in np.random.default_rng(3).permutation(len(values))]
    for index, path in enumerate(paths):
        data = dicom_slice(values[index], where, index)
        edit(data, index)
        data.save_as(path, enforce_file_format=True)
    return paths
