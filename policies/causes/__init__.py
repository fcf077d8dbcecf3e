"""Why an agent changed: what else moved at that point. It serves a change and the alarm alike."""
