"""The embedding: a pretrained model's vector of what a picture or a text shows."""
