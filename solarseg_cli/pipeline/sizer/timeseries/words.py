from solarseg_cli.scalespace.wording import length_in_words as length_in_words
from solarseg_cli.scalespace.words import in_words as in_words
