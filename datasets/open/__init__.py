"""Labels and the dataset for the open model, from sources that allow any use."""
