"""Labels and metadata as sorted columns, on which filters run. Arrays in, arrays out."""
