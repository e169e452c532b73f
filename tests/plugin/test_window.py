"""The widget, in a real napari window on a virtual screen."""

import threading
import time
from dataclasses import replace

import anatomies
import numpy as np
import pytest
from anatomies import AXIAL, CORONAL, SAGITTAL
from spots import SPOT, centroid, spot_in_scanner, spot_in_viewer, spot_scan

import sparsr

napari = pytest.importorskip("napari", reason='needs pip install ".[napari]"')
pytestmark = pytest.mark.filterwarnings("ignore:Non-orthogonal")


class User:
    """Works the widget as napari's menu makes it. An error in any of its slots fails the test."""

    def __init__(self, viewer, folder):
        self.viewer, self.folder = viewer, folder
        _, self.widget = viewer.window.add_plugin_dock_widget("sparsr")
        self.form = self.widget.form
        self.wait()  # for the canvas to make room, before a view is fitted to it

    def open(self, image, name="scan"):
        sparsr.save(image, self.folder / f"{name}.nii")
        return self.viewer.open(self.folder / f"{name}.nii", plugin="sparsr")[0]

    def wait(self, until=None):
        from qtpy.QtWidgets import QApplication

        deadline, calm = time.monotonic() + 600, 0  # kernels may have to be compiled
        while not (until() if until else calm > 20):
            assert time.monotonic() < deadline
            QApplication.processEvents()
            time.sleep(0.005)
            calm = 0 if self.widget.status.cancel.isEnabled() else calm + 1

    def press(self, button):
        button.native.click()
        self.wait()
        return self.viewer.layers[-1] if self.viewer.layers else None

    def picture_of(self, shown):
        for layer in self.viewer.layers:
            layer.visible = layer == shown
        return self.viewer.screenshot(flash=False)[..., 0]

    @property
    def told(self):
        return self.widget.status.text.toPlainText()


@pytest.fixture(scope="module")
def viewer(screen):
    viewer = napari.Viewer()
    yield viewer
    viewer.close()


@pytest.fixture
def user(viewer, tmp_path, monkeypatch):
    errors = []
    monkeypatch.setattr("sys.excepthook", lambda kind, error, trace: errors.append(error))
    user = User(viewer, tmp_path)
    yield user
    viewer.window.remove_dock_widget("all")
    viewer.layers.clear()
    viewer.dims.ndisplay = 2
    if errors:
        raise errors[0]


def head(plane=AXIAL, thickness=4, **anatomy):
    return anatomies.scan(*anatomies.grid(plane, thickness), **anatomy)


def at_the_same_places(part, whole):
    """The values of `whole` under the samples of `part`."""
    start = np.round(whole.world_to_data(part.data_to_world([0] * part.ndim)), 3)
    assert (start % 1 == 0).all()
    sides = zip(start.astype(int), part.data.shape, strict=True)
    return whole.data[tuple(slice(first, first + length) for first, length in sides)]


@pytest.mark.parametrize("is_from_a_file", [True, False])
def test_an_oblique_scan_its_preview_and_its_result_coincide_on_the_screen(user, is_from_a_file):
    scan, viewer = spot_scan(CORONAL, (12, -9, 15), (-1, 1, 1)), user.viewer
    if is_from_a_file:
        layer = user.open(scan)
    else:
        affine = np.eye(4)[[0, 2, 1, 3]] @ scan.affine
        layer = viewer.add_image(scan.pixels, affine=affine)
    user.press(user.form.preview)
    if not is_from_a_file:
        assert "oblique" in user.told
        user.press(user.form.turn)
    assert not user.form.turn.native.isVisible()
    viewer.dims.point = spot_in_viewer(layer)
    viewer.dims.roll()
    viewer.reset_view()
    user.wait()
    given = centroid(user.picture_of(layer))
    previewed = centroid(user.picture_of(viewer.layers[-1]))
    upscaled = centroid(user.picture_of(user.press(user.form.upscale)))
    assert len(viewer.layers) == 2
    assert np.abs([previewed - given, upscaled - given]).max() / viewer.scene.camera.zoom < 0.1


def test_numbers_follow_the_layers_axes(user):
    user.open(head(SAGITTAL))
    for texts in (("2 1 1", ""), ("2X1X1", ""), ("", "2, 1, 1 mm"), ("", ".2x.1x.1cm")):
        user.form.scale.value, user.form.spacing.value = texts
        assert np.allclose(user.form.upscaling_job().draft().plan(None).header.spacing, (1, 1, 2))


def test_the_result_is_the_apis_and_is_saved_with_its_header(user, monkeypatch):
    layer = user.open(head(SAGITTAL))
    layer.contrast_limits = (10, 500)
    user.form.scale.value, user.form.quality.value = "3, 1, 1", "fast"
    user.form.thickness.value, user.form.denoise.value = "3.5", "0.5"
    result = user.press(user.form.upscale)
    assert (result.name, result.contrast_limits) == ("scan upscaled", [10, 500])
    path = user.folder / "result.nii.gz"
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(path), ""))
    user.widget.save_button.click()
    user.wait()
    options = {"quality": "fast", "thickness": 3.5, "denoise": 0.5}
    expected, saved = sparsr.upscale(head(SAGITTAL), (1, 1, 3), **options), sparsr.load(path)
    assert np.array_equal(saved.pixels, expected.pixels)
    assert np.allclose(saved.affine, expected.affine, atol=1e-5)


def test_the_preview_follows_the_view_and_the_frame(user):
    scan, viewer = head(), user.viewer
    user.open(replace(scan, pixels=np.stack([scan.pixels, scan.pixels[::-1]], -1), axes="XYZT"))
    whole = user.press(user.form.upscale)
    viewer.scene.camera.zoom *= 5
    user.press(user.form.preview)
    for point, centre in (((0, -10, 0, 0), (0, 12, -9)), ((1, 17, 0, 0), (0, -15, 14))):
        viewer.dims.point, viewer.scene.camera.center = point, centre
        user.wait()
        part = viewer.layers["scan preview"]
        assert part.data.size < whole.data.size / 4
        assert np.abs(part.data - at_the_same_places(part, whole)).mean() < 0.003 * whole.data.max()
        shown, expected = (user.picture_of(layer).astype(int) for layer in (part, whole))
        assert np.abs(shown - expected).mean() < 1 < expected.std()
    viewer.dims.ndisplay = 3
    user.wait()
    assert "2-D view" in user.told
    user.press(user.form.preview)
    assert len(viewer.layers) == 2


def test_the_preview_follows_the_choices(user):
    user.viewer.add_image(np.random.default_rng(0).random((40, 50, 3)), rgb=True)
    assert user.press(user.form.preview).data.shape == (80, 100, 3)
    user.form.scale.value = "1000"
    user.wait()
    assert "past the limit" in user.told
    assert len(user.viewer.layers) == 1
    user.form.scale.value = "3"
    user.wait()
    assert user.viewer.layers[-1].data.shape == (120, 150, 3)
    user.viewer.layers.pop(0)
    user.wait()
    assert not user.viewer.layers


def test_a_guide_is_used_by_the_preview_and_by_the_result(user):
    sharp = head(thickness=1, contrast=anatomies.T2)
    user.open(head())
    user.form.guide.value, user.form.quality.value = user.open(sharp, "sharp"), "fast"
    part = user.press(user.form.preview)
    assert "Guide +" in user.told
    whole = user.press(user.form.upscale)
    change = np.abs(whole.data - sparsr.upscale(head(), quality="fast").pixels.T).mean()
    assert np.abs(part.data - at_the_same_places(part, whole)).mean() < change / 5


def test_stacks_opened_one_by_one_are_fused_within_a_painted_mask(user):
    scans = [head(AXIAL), head(CORONAL)]
    first, second = user.open(scans[0]), user.open(scans[1], "second")
    assert np.allclose(spot_in_viewer(first), spot_in_viewer(second), atol=0.2)
    place = {"scale": first.scale, "affine": first.affine, "units": first.units}
    user.form.mask.value = user.viewer.add_labels(first.data > 50, **place)
    user.form.stacks.value, user.form.motion.value = [second], "none"
    user.form.quality.value = "fast"
    fused = user.press(user.form.fuse)
    expected = sparsr.fuse(scans, mask=scans[0].pixels > 50, motion="none", quality="fast")
    assert np.allclose(fused.data, expected.pixels.T, atol=0.5)
    assert np.allclose(spot_in_viewer(fused), spot_in_viewer(first), atol=0.2)


def test_a_painted_mask_is_saved_in_its_scans_coordinates(user):
    scan = user.open(spot_scan(SAGITTAL, (12, -9, 15), (1, -1, 1)))
    place = {"scale": scan.scale, "affine": scan.affine, "units": scan.units}
    user.viewer.add_labels(scan.data > 300, **place).save(str(user.folder / "painted.nii"))
    assert np.allclose(spot_in_scanner(sparsr.load(user.folder / "painted.nii")), SPOT, atol=0.3)


def test_the_self_check_is_told_and_the_error_map_lies_under_the_result(user):
    scan = user.open(head(CORONAL, 3))
    user.form.error_map.value = True
    result, error = user.press(user.form.upscale), user.viewer.layers["scan error"]
    expected = sparsr.api.restore(head(CORONAL, 3), sparsr.api.Options(), uncertainty=True)
    assert f"Self-check {expected.record['self_check_db']:+.1f} dB" in user.told
    assert np.allclose(error.data, expected.uncertainty.pixels.T, atol=0.01)
    assert np.array_equal(error.extent.world, result.extent.world)

    user.form.layer.value = user.viewer.add_image(scan.data[10], name="slice")
    assert user.press(user.form.upscale).name == "slice upscaled"
    assert "there is no error map" in user.told


@pytest.mark.parametrize("how", ["button", "closing"])
def test_cancelling_stops_the_work(user, monkeypatch, how):
    """The job is held at its first report, so that it cannot end before it is cancelled."""
    restore, released, endings = sparsr.api.restore, threading.Event(), []

    def held(*arguments, progress, **options):
        def report(*step):
            progress(*step)
            released.wait(60)

        try:
            endings.append(restore(*arguments, progress=report, **options))
        except BaseException as ending:
            endings.append(ending)
            raise

    monkeypatch.setattr(sparsr.api, "restore", held)
    user.open(head())
    user.form.upscale.native.click()
    user.wait(lambda: "0/" in user.widget.status.bar.text())
    assert not user.form.upscale.enabled
    if how == "button":
        user.widget.status.cancel.click()
    else:
        user.viewer.window.remove_dock_widget(user.widget)
    released.set()
    user.wait(lambda: endings)
    user.wait()
    assert isinstance(endings[0], sparsr.Cancelled)
    assert (len(user.viewer.layers), user.form.upscale.enabled) == (1, True)


def test_errors_are_one_line_of_plain_text(user):
    user.press(user.form.upscale)
    assert user.told == "open an image first"
    user.viewer.add_image(head().pixels)
    user.press(user.form.upscale)
    assert user.told.endswith("no thick axis (its spacing is 1x1x1): give a scale or a spacing")
    user.press(user.form.fuse)
    assert user.told == "choose the other stacks to fuse this layer with"
    user.form.stacks.value = [user.viewer.add_image(np.ones((9, 9, 9)), name="<b>flat</b>")]
    user.press(user.form.fuse)
    assert user.told == "<b>flat</b> is blank"
    user.form.denoise.value = "most"
    user.press(user.form.upscale)
    assert user.told == "denoise must be a number from 0 to 1, not 'most'"
