"""What an encoding is, as data: conventions, frequencies and presets."""
