"""What every package needs: errors, formatting, progress and the one thread pool."""
