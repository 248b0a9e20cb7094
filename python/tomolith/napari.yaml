name: tomolith
display_name: tomolith
categories: [Image Processing, IO]
contributions:
  commands:
    - id: tomolith.panel
      title: Live slices
      python_name: tomolith._napari.panel:Panel
    - id: tomolith.open
      title: Open a CT scan
      python_name: tomolith._napari.panel:reader_for
  widgets:
    - command: tomolith.panel
      display_name: Live slices
  readers:
    - command: tomolith.open
      accepts_directories: true
      filename_patterns:
        ["*.toml", "*.xtekct", "*.pca", "*.log", "*scan settings.txt", "*.txrm", "*.h5", "*.hdf5", "*.hdf", "*.nxs", "*.nx"]
