"""The methods for curves and for samples of one variable."""
