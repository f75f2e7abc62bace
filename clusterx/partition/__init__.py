"""Methods that split rows among centres."""
