import numpy as np
import pytest

from alula.core.crops import Preprocessing, crop_transforms, cut_crop, to_crop, to_image


def blob(width, height, centre, sigma):
    x, y = np.meshgrid(np.arange(width), np.arange(height))
    bump = 255 * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * sigma**2))
    return np.repeat(bump.round().astype(np.uint8)[..., None], 3, axis=2)


@pytest.mark.parametrize("alignment", ["centre", "mmpose", "udp"])
@pytest.mark.parametrize("seed", range(8))
def test_a_spot_lands_where_the_transform_says(alignment, seed):
    rng = np.random.default_rng(seed)
    spec, side = Preprocessing(width=48, height=64, alignment=alignment), rng.uniform(30, 400)
    middle = rng.uniform(250, 350, 2)
    spot = middle + rng.uniform(-0.2, 0.2, 2) * side
    angles = rng.uniform(-3, 3, 1) if seed % 2 else None
    transforms = crop_transforms(np.array([[*(middle - side / 2), *(middle + side / 2)]]), spec, angles)
    crop = cut_crop(blob(640, 600, spot, side / 16), transforms[0], spec)[..., 0].astype(float)
    found = np.array([crop.sum(0) @ np.arange(48), crop.sum(1) @ np.arange(64)]) / crop.sum()
    np.testing.assert_allclose(found, to_crop(spot[None, None], transforms)[0, 0], atol=0.05)
    np.testing.assert_allclose(to_image(to_crop(spot[None, None], transforms), transforms)[0, 0], spot)


def test_the_crop_of_a_mirror_image_is_the_mirrored_crop():
    image, spec = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8), Preprocessing(width=32, height=32)
    boxes = np.array([[10.0, 12, 42, 40], [79 - 42, 12, 79 - 10, 40]])
    plain, mirrored = map(cut_crop, (image, image[:, ::-1].copy()), crop_transforms(boxes, spec), (spec, spec))
    assert np.abs(plain.astype(int) - mirrored[:, ::-1]).mean() < 1


def test_shrinking_averages_fine_detail_away():
    noise, spec = np.random.default_rng(0).integers(0, 256, (900, 900, 3), np.uint8), Preprocessing(width=32, height=32)
    assert cut_crop(noise, crop_transforms(np.array([[200.0, 200, 700, 700]]), spec)[0], spec).std() < 6


def test_a_box_outside_the_image_gives_black():
    spec = Preprocessing(width=32, height=32)
    transform = crop_transforms(np.array([[500.0, 500, 900, 900]]), spec)[0]
    assert not cut_crop(np.full((50, 50, 3), 255, np.uint8), transform, spec).any()
