"""What every layer needs: errors, threads, progress, safe writing and compiled arithmetic."""
