from solarseg_cli.scalespace.words import heading as heading
from solarseg_cli.scalespace.words import in_words as in_words
from solarseg_cli.scalespace.words import settings_in_words as settings_in_words
