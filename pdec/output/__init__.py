"""What a run leaves behind: its folder, progress display, pictures, report and exported files."""
