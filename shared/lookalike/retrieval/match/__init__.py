"""Finding the same thing: keypoints propose, and geometry and pixels confirm."""
