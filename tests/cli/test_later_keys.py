from landscape.cli.main import main
from landscape.experiment.identity import run_hash, shareable


def test_a_run_from_before_the_model_keys_keeps_its_folder(tmp_path, capsys):
    main(
        [
            "run",
            "-n",
            "experiment=dln",
            "scale=laptop",
            "arm=dln/bn",
            "seed=0",
            f"runs_dir={tmp_path}",
        ]
    )
    assert "dln-batch-lr1e-06-seed0-7c833ebc1a" in capsys.readouterr().out


def test_a_later_key_is_left_out_for_its_own_model_only():
    def config(target, **keys):
        return {"model": {"_target_": target, **keys}}

    vgg = "landscape.models.vgg"
    old = config(vgg, norm_at="before", dropout=0.0, dropout_at="hidden", init_scale=1)
    assert run_hash(old, "") == run_hash(config(vgg), "") != run_hash(config(vgg, dropout=0.5), "")
    assert shareable(old) == config(vgg)
    assert run_hash(config("my.net", dropout=0), "") != run_hash(config("my.net"), "")
