"""Where files come from: the archives at JSOC, and the data folder. The only code that uses the network."""
