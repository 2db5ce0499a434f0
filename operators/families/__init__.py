"""One file for each family of operators. The registry imports every module in this folder."""
