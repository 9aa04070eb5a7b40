import unittest

from settings.loader import load

DEFAULTS = {
    "allowed_origins": ["http://localhost"],
    "banner": "Welcome",
    "database": {"host": "localhost", "port": 5432, "pool": {"size": 5, "recycle": True}},
}


class SettingsTest(unittest.TestCase):
    def test_loading_leaves_the_defaults_alone(self):
        load({"database": {"pool": {"size": 9}}}, environ={"APP_DATABASE__HOST": "tenant-a"})
        self.assertEqual(load(), DEFAULTS)

    def test_changing_a_result_leaves_the_others_alone(self):
        first, second = load(), load()
        first["allowed_origins"].append("http://tenant-a")
        first["database"]["pool"]["size"] = 1
        self.assertEqual([second, load()], [DEFAULTS, DEFAULTS])

    def test_loading_leaves_the_layers_alone(self):
        layer = {"cache": {"seconds": 1}}
        self.assertEqual(load(layer, {"cache": {"size": 2}})["cache"], {"seconds": 1, "size": 2})
        self.assertEqual(layer, {"cache": {"seconds": 1}})

    def test_changing_a_result_leaves_the_layers_alone(self):
        layer = {"replicas": [{"host": "one"}]}
        load(layer)["replicas"][0]["host"] = "two"
        self.assertEqual(layer, {"replicas": [{"host": "one"}]})

    def test_a_layer_can_turn_things_off(self):
        off = {"host": "", "port": 0, "pool": {"size": 0, "recycle": False}}
        layer = {"allowed_origins": [], "banner": "", "database": off}
        self.assertEqual(load(layer), layer)

    def test_the_environment_can_turn_things_off(self):
        settings = load(environ={"APP_BANNER": "", "APP_DATABASE__POOL__RECYCLE": "false"})
        self.assertEqual(settings["banner"], "")
        self.assertIs(settings["database"]["pool"]["recycle"], False)

    def test_none_is_not_set(self):
        self.assertEqual(load({"banner": None, "database": {"port": None}}), DEFAULTS)

    def test_the_order_of_layers_is_unchanged(self):
        settings = load(
            {"allowed_origins": ["a"], "database": {"port": 1}},
            {"allowed_origins": ["b"], "database": {"port": 2}},
            environ={"APP_DATABASE__PORT": "3", "BANNER": "Other"},
        )
        database = {**DEFAULTS["database"], "port": 3}
        self.assertEqual(settings, {**DEFAULTS, "allowed_origins": ["b"], "database": database})
