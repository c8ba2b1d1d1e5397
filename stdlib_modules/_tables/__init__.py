"""What all tables share, whatever their file format: the header, the columns' names, and what their cells mean."""
