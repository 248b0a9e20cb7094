#include "io/formats/dicom/codec.h"

#include <gdcmJPEG2000Codec.h>
#include <gdcmJPEGCodec.h>
#include <gdcmJPEGLSCodec.h>
#include <gdcmSequenceOfFragments.h>
#include <gdcmTrace.h>
#include <gdcmTransferSyntax.h>

#include <array>
#include <cstring>
#include <memory>

namespace
{

/* GDCM would find the precision by trying one decoder after another, and each that fails prints. */
struct jpeg_codec : gdcm::JPEGCodec {
    using gdcm::JPEGCodec::SetBitSample;
};

std::unique_ptr<gdcm::ImageCodec> find_codec(const char *uid)
{
    /* These switches serve the whole process, and GDCM has no others. */
    gdcm::Trace::WarningOff();
    gdcm::Trace::ErrorOff();
    const gdcm::TransferSyntax syntax = gdcm::TransferSyntax::GetTSType(uid);
    std::array<std::unique_ptr<gdcm::ImageCodec>, 3> codecs = {std::make_unique<jpeg_codec>(),
                                                               std::make_unique<gdcm::JPEGLSCodec>(),
                                                               std::make_unique<gdcm::JPEG2000Codec>()};
    for (auto &codec : codecs)
        if (codec->CanDecode(syntax)) return std::move(codec);
    return nullptr;
}

bool decode(const tl_dicom_frame &frame, void *into)
{
    const auto codec = find_codec(frame.syntax);
    if (!codec) return false;
    const std::array<unsigned, 3> dimensions = {unsigned(frame.columns), unsigned(frame.rows), 1};
    codec->SetNumberOfDimensions(2);
    codec->SetDimensions(dimensions.data());
    codec->SetPhotometricInterpretation(gdcm::PhotometricInterpretation::MONOCHROME2);
    codec->SetPixelFormat(gdcm::PixelFormat(1, uint16_t(frame.bits_allocated), uint16_t(frame.precision),
                                            uint16_t(frame.precision - 1), frame.is_signed));
    const size_t bytes = size_t(frame.rows) * size_t(frame.columns) * size_t(frame.bits_allocated / 8);
    if (auto *jpeg = dynamic_cast<jpeg_codec *>(codec.get())) jpeg->SetBitSample(frame.precision);
    if (auto *jpeg_ls = dynamic_cast<gdcm::JPEGLSCodec *>(codec.get())) jpeg_ls->SetBufferLength(bytes);

    gdcm::Fragment fragment;
    fragment.SetByteValue(frame.data, uint32_t(frame.bytes));
    auto *fragments = new gdcm::SequenceOfFragments;
    gdcm::DataElement packed(gdcm::Tag(0x7FE0, 0x0010)), plain;
    packed.SetValue(*fragments); /* which now owns them */
    fragments->AddFragment(fragment);
    if (!codec->Decode(packed, plain) || !plain.GetByteValue() || plain.GetByteValue()->GetLength() < bytes)
        return false;
    std::memcpy(into, plain.GetByteValue()->GetPointer(), bytes);
    return true;
}

} // namespace

bool tl_dicom_can_decode(const char *syntax)
{
    try {
        return find_codec(syntax) != nullptr;
    } catch (...) {
        return false;
    }
}

bool tl_dicom_decode(const tl_dicom_frame *frame, void *into)
{
    try {
        return decode(*frame, into);
    } catch (...) {
        return false;
    }
}
