"""One module for each family of label files, with its reader and, where there is one, its writer."""
