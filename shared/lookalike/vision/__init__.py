"""Pixels to features: decoding, keypoints, objects and overall appearance."""
