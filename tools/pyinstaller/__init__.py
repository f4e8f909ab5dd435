"""What PyInstaller needs to freeze an application with decorated definitions."""
