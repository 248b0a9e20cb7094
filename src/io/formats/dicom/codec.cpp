#include "io/formats/dicom/codec.h"

#include <gdcmJPEG2000Codec.h>
#include <gdcmJPEGCodec.h>
#include <gdcmJPEGLSCodec.h>
#include <gdcmRLECodec.h>
#include <gdcmSequenceOfFragments.h>
#include <gdcmTrace.h>
#include <gdcmTransferSyntax.h>

#include <array>
#include <cstring>
#include <memory>
#include <sstream>

namespace
{

std::unique_ptr<gdcm::ImageCodec> find_codec(const char *uid)
{
    /* These switches serve the whole process, and GDCM has no others. */
    gdcm::Trace::WarningOff();
    gdcm::Trace::ErrorOff();
    const gdcm::TransferSyntax syntax = gdcm::TransferSyntax::GetTSType(uid);
    std::array<std::unique_ptr<gdcm::ImageCodec>, 4> codecs = {
        std::make_unique<gdcm::JPEGCodec>(), std::make_unique<gdcm::JPEGLSCodec>(),
        std::make_unique<gdcm::JPEG2000Codec>(), std::make_unique<gdcm::RLECodec>()};
    for (auto &codec : codecs)
        if (codec->CanDecode(syntax)) return std::move(codec);
    return nullptr;
}

/* The decoders size their buffers from what they are told, and fill them from what the data say. */
bool has_stated_size(gdcm::ImageCodec &codec, const tl_dicom_frame &frame)
{
    if (dynamic_cast<gdcm::RLECodec *>(&codec)) return true;
    std::istringstream stream(std::string(frame.data, frame.bytes));
    gdcm::TransferSyntax found;
    return codec.GetHeaderInfo(stream, found) && codec.GetDimensions()[0] == unsigned(frame.columns) &&
           codec.GetDimensions()[1] == unsigned(frame.rows) &&
           codec.GetPixelFormat().GetSamplesPerPixel() == 1 &&
           codec.GetPixelFormat().GetBitsAllocated() == frame.bits_allocated;
}

bool decode(const tl_dicom_frame &frame, void *into)
{
    const auto codec = find_codec(frame.syntax);
    if (!codec) return false;
    const std::array<unsigned, 3> dimensions = {unsigned(frame.columns), unsigned(frame.rows), 1};
    codec->SetNumberOfDimensions(2);
    codec->SetDimensions(dimensions.data());
    codec->SetPhotometricInterpretation(gdcm::PhotometricInterpretation::MONOCHROME2);
    codec->SetPixelFormat(gdcm::PixelFormat(1, uint16_t(frame.bits_allocated), uint16_t(frame.bits_stored),
                                            uint16_t(frame.bits_stored - 1), frame.is_signed));
    const size_t bytes = size_t(frame.rows) * size_t(frame.columns) * size_t(frame.bits_allocated / 8);
    if (auto *run_lengths = dynamic_cast<gdcm::RLECodec *>(codec.get())) run_lengths->SetBufferLength(bytes);
    if (auto *lossless = dynamic_cast<gdcm::JPEGLSCodec *>(codec.get())) lossless->SetBufferLength(bytes);
    if (!has_stated_size(*codec, frame)) return false;

    gdcm::Fragment fragment;
    fragment.SetByteValue(frame.data, uint32_t(frame.bytes));
    const gdcm::SmartPointer<gdcm::SequenceOfFragments> fragments = new gdcm::SequenceOfFragments;
    fragments->AddFragment(fragment);
    gdcm::DataElement packed(gdcm::Tag(0x7FE0, 0x0010)), plain;
    packed.SetValue(*fragments);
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
