"""The napari plug-in. Only napari imports it, through `napari.yaml`, and it uses only the API."""
