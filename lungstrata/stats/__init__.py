"""Statistics on tables. Nothing here touches a file."""
