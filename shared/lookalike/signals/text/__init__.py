"""What is printed in a picture: a PDF's own text, and what RapidOCR reads."""
