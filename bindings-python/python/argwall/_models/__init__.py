"""What a tool's pydantic model means, which its listed schema only approximates."""
