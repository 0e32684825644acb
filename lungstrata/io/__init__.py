"""Reading and writing images, DICOM, tables and result folders."""
