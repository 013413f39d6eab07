"""What an encoding is, as data: conventions, frequencies, presets and RoPE configs."""
