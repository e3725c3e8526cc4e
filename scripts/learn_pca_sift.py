"""Learn PCA-SIFT's eigenspace from public-domain and CC0 photos that scikit-image ships.

    python scripts/learn_pca_sift.py

The result is part of the stored format: descriptors from two eigenspaces cannot be compared.
"""

from pathlib import Path

import cv2
import numpy as np
from skimage import data
from sklearn.decomposition import PCA

from lookalike.compute.arrays import Array, dump
from lookalike.vision.descriptors import pca_sift, sift

PHOTOS = ("astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel", "rocket", "text")
# So that the textures, with thousands of keypoints each, do not outvote the rest.
PATCHES_PER_PHOTO = 1200


def patches_of(name: str, rng: np.random.Generator) -> Array:
    pixels = getattr(data, name)()
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
    geometry = rng.permutation(sift.extract(grey, None).geometry)[:PATCHES_PER_PHOTO]
    return pca_sift.gradient_patches(grey, geometry)


def main() -> None:
    rng = np.random.default_rng(0)
    patches = np.concatenate([patches_of(name, rng) for name in PHOTOS])
    # With every patch's mirror image among them, each axis comes out even or odd under a mirror.
    patches = np.concatenate([patches, pca_sift.mirror_patches(patches)])
    pca = PCA(pca_sift.LENGTH, svd_solver="arpack", random_state=0).fit(patches)
    signs = np.vecdot(pca.components_, pca_sift.mirror_patches(pca.components_))
    space = pca_sift.Eigenspace(
        pca.mean_, pca.components_.T.astype(np.float16), np.rint(signs).astype(np.int8)
    )
    Path(pca_sift.__file__).with_name(pca_sift.EIGENSPACE_FILE).write_bytes(dump(space))
    print(f"{len(patches)} patches, {pca.explained_variance_ratio_.sum():.0%} of their variance")


if __name__ == "__main__":
    main()
