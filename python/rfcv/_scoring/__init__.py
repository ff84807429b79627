"""The one path from predictions to scores."""
