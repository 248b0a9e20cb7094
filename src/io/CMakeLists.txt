function(add_io_sources)
    target_sources(tomolith_objects PRIVATE ${ARGN})
endfunction()

# A format whose option is on if pkg-config finds its library. The remaining arguments are its sources.
function(add_optional_format name module)
    pkg_check_modules(tomolith_${module} QUIET IMPORTED_TARGET GLOBAL ${module})
    option(TOMOLITH_${name} "Support ${name} files if ${module} is found" ON)
    if(NOT TOMOLITH_${name} OR NOT tomolith_${module}_FOUND)
        message(STATUS "${name} files: off")
        return()
    endif()
    message(STATUS "${name} files: ${module} ${tomolith_${module}_VERSION}")
    add_io_sources(${ARGN})
    target_compile_definitions(tomolith_objects PUBLIC TL_HAVE_${name})
    target_link_libraries(tomolith_objects PUBLIC PkgConfig::tomolith_${module})
    set_property(GLOBAL APPEND PROPERTY TOMOLITH_PKG_MODULES ${module})
endfunction()

# The arguments after the folder of headers are the libraries' paths.
function(link_found_libraries include_dir)
    target_include_directories(tomolith_objects SYSTEM PRIVATE ${include_dir})
    target_link_libraries(tomolith_objects PUBLIC ${ARGN})
    set_property(GLOBAL APPEND PROPERTY TOMOLITH_LINK_ITEMS ${ARGN})
endfunction()

add_io_sources(
    format.c listing.c output.c path.c reader.c reader_views.c samples.c series_reader.c series_writer.c
    block_writer.c bricks.c codecs.c constant_reader.c draft.c guard.c inputs.c mapping.c reader_regions.c reader_values.c tasks.c text.c writer.c writer_frames.c
    scratch.c volume_view.c writer_values.c
    name_fields.c names.c numbering.c scan/frames.c scan/options.c
    formats/grey.c formats/picture/bmp_read.c formats/picture/picture.c
    transform/itk.c transform/itk_linear.c transform/itk_matlab.c transform/itk_text.c transform/load.c
    transform/save.c
    formats/annotations.c formats/csv.c formats/header_text.c formats/npy.c formats/raw.c
    formats/dicom/file.c formats/dicom/pixels.c formats/dicom/series.c formats/dicom/stack.c
    formats/dicom/radiographs.c formats/dicom/runs.c formats/dicom/write.c
    formats/mrc_read.c formats/mrc_write.c formats/vgi.c formats/zeiss/file.c formats/zeiss/ole.c
    preview/contact_sheet.c reader_cache.c
    preview/canvas.c preview/from_file.c preview/convergence_plot.c preview/preview.c preview/scan_plot.c preview/upright.c
    scan/angle_list.c scan/dataset.c scan/geometry.c scan/number_text.c scan/pose_list.c scan/shift_list.c
    scan/save.c scan/scan_inputs.c scan/settings.c scan/stored.c scan/table.c scan/titled_table.c scan/titles.c
    vendor/connected.c vendor/c_arm.c vendor/gantry.c vendor/images.c vendor/imod.c vendor/own_geometry.c vendor/tescan.c vendor/vendor.c
    vendor/zeiss.c)

add_optional_format(TIFF libtiff-4 formats/imagej.c formats/tiff.c formats/tiff_axes.c formats/tiff_page.c
    formats/tiff_read.c formats/tiff_write.c)
add_optional_format(ZARR jansson
    formats/zarr/chunk_read.c formats/zarr/chunk_write.c formats/zarr/metadata.c
    formats/zarr/read.c formats/zarr/write.c)
add_optional_format(DEFLATE libdeflate)
add_optional_format(BLOSC blosc)
add_optional_format(ZSTD libzstd)
add_optional_format(JPEGLS charls formats/dicom/jpeg_ls.c)
add_optional_format(JPEG2000 libopenjp2 formats/dicom/jpeg_2000.c)
add_optional_format(LZ4 liblz4)
add_optional_format(LZF liblzf)
add_optional_format(HDF5 hdf5
    formats/hdf5/chunks.c formats/hdf5/exchange.c formats/hdf5/fields.c formats/hdf5/file.c formats/hdf5/filters.c
    formats/hdf5/frames.c formats/hdf5/links.c formats/hdf5/nexus.c formats/hdf5/read.c formats/hdf5/scan.c
    formats/hdf5/storage.c formats/hdf5/transformations.c formats/hdf5/virtual.c formats/hdf5/write.c
    transform/itk_hdf5.c)
add_optional_format(INI inih vendor/ini.c vendor/nikon.c vendor/nikon_angles.c vendor/skyscan.c vendor/skyscan_shifts.c vendor/waygate.c)
add_optional_format(XML expat formats/tiff_ome.c vendor/rtk.c vendor/rtk_xml.c)
add_optional_format(PNG libpng formats/picture/png_read.c formats/picture/png_write.c)
add_optional_format(LIBJPEG libjpeg formats/picture/jpeg_read.c)
add_optional_format(NRRD zlib body.c inflate.c formats/nrrd.c)
add_optional_format(METAIMAGE zlib body.c inflate.c formats/metaimage.c)

# nifticlib and GDCM have no pkg-config files, and Debian's CMake files for them name programs of other packages.
find_path(TOMOLITH_NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti)
find_library(TOMOLITH_NIFTI_LIBRARY nifti2)
if(TOMOLITH_NIFTI_INCLUDE_DIR AND TOMOLITH_NIFTI_LIBRARY)
    add_optional_format(NIFTI zlib body.c inflate.c formats/nifti_read.c formats/nifti_write.c)
else()
    message(STATUS "NIFTI files: off")
endif()
if(TOMOLITH_NIFTI AND TOMOLITH_NIFTI_INCLUDE_DIR AND TOMOLITH_NIFTI_LIBRARY)
    link_found_libraries(${TOMOLITH_NIFTI_INCLUDE_DIR} ${TOMOLITH_NIFTI_LIBRARY})
endif()

option(TOMOLITH_JPEG "Support DICOM files in JPEG if GDCM's builds of libjpeg are found" ON)
find_path(TOMOLITH_GDCM_INCLUDE_DIR gdcmjpeg/16/jpeglib.h PATH_SUFFIXES gdcm-3.2 gdcm-3.1 gdcm-3.0 gdcm)
foreach(bits 8 12 16)
    find_library(TOMOLITH_GDCM_JPEG${bits}_LIBRARY gdcmjpeg${bits})
    list(APPEND jpeg_libraries ${TOMOLITH_GDCM_JPEG${bits}_LIBRARY})
endforeach()
if(TOMOLITH_JPEG AND TOMOLITH_GDCM_INCLUDE_DIR AND NOT jpeg_libraries MATCHES NOTFOUND)
    message(STATUS "DICOM files in JPEG: GDCM's libjpeg")
    add_io_sources(formats/dicom/jpeg_8.c formats/dicom/jpeg_12.c formats/dicom/jpeg_16.c)
    target_compile_definitions(tomolith_objects PUBLIC TL_HAVE_JPEG)
    link_found_libraries(${TOMOLITH_GDCM_INCLUDE_DIR} ${jpeg_libraries})
else()
    message(STATUS "DICOM files in JPEG: off")
endif()

# toml++ is compiled in from its headers, so it needs only the C++ runtime.
find_path(TOMOLITH_TOML_INCLUDE_DIR toml++/toml.h)
if(TOMOLITH_TOML_INCLUDE_DIR)
    add_io_sources(scan/toml.cpp)
    target_include_directories(tomolith_objects SYSTEM PRIVATE ${TOMOLITH_TOML_INCLUDE_DIR})
else()
    message(${missing_library} "Scan files need toml++")
    add_io_sources(scan/toml_absent.c)
endif()
target_link_libraries(tomolith_objects PUBLIC stdc++)
# This also puts -std=c++17 on the command line, where clang-tidy needs it.
set_target_properties(tomolith_objects PROPERTIES CXX_EXTENSIONS OFF)
