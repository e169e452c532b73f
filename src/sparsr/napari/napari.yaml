name: sparsr
display_name: sparsr
categories: [Image Processing, IO]
contributions:
  commands:
    - id: sparsr.read
      title: Open with sparsr
      python_name: sparsr.napari.files:reader_for
    - id: sparsr.write_image
      title: Save an image with its header
      python_name: sparsr.napari.files:write_image
    - id: sparsr.write_labels
      title: Save labels with their header
      python_name: sparsr.napari.files:write_labels
    - id: sparsr.widget
      title: Upscale and fuse
      python_name: sparsr.napari.widget:Widget
  readers:
    - command: sparsr.read
      accepts_directories: true
      filename_patterns: [
        "*.nii", "*.nii.gz", "*.hdr", "*.hdr.gz", "*.img", "*.img.gz",
        "*.mgz", "*.mgh", "*.nrrd", "*.nhdr", "*.mha", "*.mhd",
        "*.dcm", "*.dicom", "*.ima",
        "*.zip", "*.tar", "*.tar.gz", "*.tgz", "*.tar.bz2", "*.tbz2", "*.tar.xz", "*.txz",
        "*.tif", "*.tiff", "*.png", "*.apng", "*.jpg", "*.jpeg", "*.jpe", "*.jfif",
        "*.webp", "*.bmp", "*.gif",
      ]
  # Suffixes that napari writes itself are left to it, or installing sparsr would change its files.
  writers:
    - command: sparsr.write_image
      display_name: scan
      layer_types: [image]
      filename_extensions: &scans [.nii.gz, .nii, .mgz, .mgh, .nrrd, .mha, .dcm]
    - command: sparsr.write_labels
      display_name: label map
      layer_types: [labels]
      filename_extensions: *scans
  widgets:
    - command: sparsr.widget
      display_name: Upscale and fuse
