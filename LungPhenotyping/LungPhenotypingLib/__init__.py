"""The logic and panel of the LungPhenotyping module."""
