import unittest

from settings.loader import load


class LoaderTest(unittest.TestCase):
    def test_the_later_layer_wins(self):
        self.assertEqual(load({"banner": "One"}, {"banner": "Two"})["banner"], "Two")

    def test_the_environment_is_parsed(self):
        settings = load(environ={"APP_DATABASE__PORT": "6543"})
        self.assertEqual(settings["database"]["port"], 6543)
