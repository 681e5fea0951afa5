import numpy as np
from common import CHECKPOINT, OnFake, command
from numpy.testing import assert_array_equal

import fttt


class Models(OnFake):
    def test_convert_reports_and_raises_as_the_command_does(self) -> None:
        report = fttt.convert(CHECKPOINT, self.scratch / "-a b.fttw", preset="bf16", formats={"*ffn_up.weight": "bfp4"})
        formats = {tensor["name"]: tensor["format"] for tensor in report["tensors"]}
        self.assertEqual((formats["blk.0.ffn_up.weight"], formats["blk.0.ffn_gate.weight"]), ("bfp4_b", "bf16"))
        with self.assertRaisesRegex(fttt.Error, "nowhere"):
            fttt.convert("--nowhere", self.scratch / "b.fttw")
        with self.assertRaisesRegex(fttt.InvalidError, "int3"):
            fttt.convert(CHECKPOINT, self.scratch / "b.fttw", formats={"*": "int3"})

    def test_a_staged_model_is_listed_attached_verified_and_unloaded(self) -> None:
        phases: set[str] = set()
        path = self.artifact()
        self.device.load(path, "modèle", progress=lambda phase, done, total: phases.add(phase)).close()
        self.assertIn("uploading", phases)
        self.assertEqual([each.name for each in self.device.models()], ["modèle"])
        model, listed = self.device.attach("modèle"), command("ft-load", "--list", path)
        self.assertEqual(model.settings(), listed["settings"])
        self.assertEqual(model.names(), [tensor["name"] for tensor in listed["tensors"]])
        self.assertEqual(model.tensor("output_norm.weight").read().shape, (1, 16))
        model.verify()
        fttt.Fake(self.device).corrupt_dram(0, 9 << 20, 1)
        self.assertRaises(fttt.StaleError, model.verify)
        self.device.rename("modèle", "old")
        self.device.unload("old")
        self.assertRaises(fttt.NotFoundError, self.device.attach, "modèle")

    def test_an_exception_in_progress_ends_the_load_and_stages_nothing(self) -> None:
        with self.assertRaises(ZeroDivisionError):
            self.device.load(self.artifact(), progress=lambda *_: 1 / 0)
        self.assertEqual(self.device.models(), [])

    def test_the_decoder_gives_what_ft_generate_gives(self) -> None:
        path, saved = self.artifact(), self.scratch / "logits.npy"
        report = command("ft-generate", path, "--tokens", "1,2,3", "--tokens", "7", "--count", "3", "--logits", saved)
        first, second = (sequence["tokens"] for sequence in report["sequences"])
        logits = np.load(saved)

        decoder = self.device.load(path).decoder(context=32, sequences=2)
        assert_array_equal(decoder.feed(np.array([1, 2, 3])), logits[0, 0], strict=True)
        assert_array_equal(decoder.feed_batch({1: [7], 0: first[:1]}), [logits[1, 0], logits[0, 1]])
        self.assertEqual(decoder.next_batch({1: second[:1], 0: first[1:2]}), [second[1], first[2]])
        decoder.truncate(2)
        assert_array_equal(decoder.score([3, *first[:2]]), logits[0])
        decoder.truncate(0)
        self.assertEqual(list(decoder.generate([1, 2, 3], 3)), first)
        decoder.truncate(0, sequence=1)
        self.assertEqual(list(decoder.generate([7], 3, stop=second[:1], sequence=1)), [])
        token, trace = decoder.trace(second[:1], sequence=1)
        self.assertEqual(token, second[1])
        self.assertIn("attention", str(trace))

    def test_bad_tokens_change_nothing(self) -> None:
        decoder = self.device.load(self.artifact()).decoder(context=2)
        for tokens in ([], [20], np.array([-1]), [2**32 + 1], [1, 1, 1]):
            self.assertRaises(fttt.InvalidError, decoder.feed, tokens)
        for text in ("hello", np.array([1.5], np.float32)):
            self.assertRaises(TypeError, decoder.feed, text)
        self.assertRaises(fttt.InvalidError, decoder.truncate, -1)
        self.assertRaisesRegex(TypeError, "maps each sequence", decoder.next_batch, [[1]])
        self.assertEqual(decoder.length(), 0)

    def test_a_lone_id_and_a_list_of_specs_are_taken(self) -> None:
        with fttt.Device(["fake", "fake"]) as pair:
            logits = pair.load(self.artifact()).decoder().feed(np.argmax([0, 0, 1]))
        assert_array_equal(logits, self.device.load(self.artifact()).decoder().feed([2]))
