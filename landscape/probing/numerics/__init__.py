"""The conditions of a pass: types, TF32, autocast and dropout masks."""
