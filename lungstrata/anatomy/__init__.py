"""Segment, measure and register chests. Volumes go in and values come out; nothing here touches a file."""
