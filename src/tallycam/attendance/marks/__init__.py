"""The marks of a lesson: the rules that give them, and how they are recorded, reviewed and corrected."""
