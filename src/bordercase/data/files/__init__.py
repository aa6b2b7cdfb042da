"""A reader for each format of table. All give parts that can name the place of any row."""
