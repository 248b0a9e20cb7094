"""The napari plug-in, which shows a `Live` and holds no numerics. `../napari.yaml` is its manifest."""
