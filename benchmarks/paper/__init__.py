"""The comparisons of Yu, Lu, Meng and Karniadakis, redrawn with their own recipe."""
