import numpy as np
import pytest
from libraries import needed

import bordercase as bc

torch = needed("torch")
nn, data = torch.nn, torch.utils.data
from_model = bc.Predictions.from_model
torch.manual_seed(0)
IMAGES, TARGETS = torch.rand(50, 1, 6, 6), torch.arange(50) % 3
DATASET = data.TensorDataset(IMAGES, TARGETS)


def network(*head, outputs=3):
    torch.manual_seed(0)
    body = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Flatten(), nn.Dropout()
    return nn.Sequential(*body, nn.Linear(64, outputs), *head)


EXPECTED = network().eval()(IMAGES).softmax(1).detach().numpy()


class Stream(data.IterableDataset):
    def __iter__(self):
        return zip(IMAGES, TARGETS, strict=True)


class Plain:
    def __len__(self):
        return 50

    def __getitem__(self, position):
        return IMAGES[position], int(TARGETS[position])


class Shuffler(data.Sampler):
    def __iter__(self):
        return iter(torch.randperm(50).tolist())


@pytest.mark.parametrize("inputs", [IMAGES, IMAGES.double().numpy(), list(IMAGES)])
@pytest.mark.parametrize("head", [(), (nn.Softmax(1),), (nn.LogSoftmax(1),)])
def test_every_head_gives_the_same_probabilities(inputs, head):
    rows = from_model(network(*head), inputs, batch_size=16)
    assert rows.proba == pytest.approx(EXPECTED, abs=1e-5)
    assert rows.items.kinds == ["images"]


@pytest.mark.parametrize(
    "inputs",
    [
        DATASET,
        [(x.numpy(), int(y)) for x, y in DATASET],
        Plain(),
        data.DataLoader(DATASET, 16, shuffle=True, drop_last=True),
        data.DataLoader(DATASET, 16, sampler=data.WeightedRandomSampler([1] * 50, 20)),
        data.DataLoader(DATASET, 16, sampler=Shuffler(), drop_last=True),
        data.DataLoader(DATASET, batch_sampler=[range(25, 50), range(25)]),
        data.DataLoader(Stream(), 16, drop_last=True),
        data.DataLoader([(IMAGES[:30], TARGETS[:30]), (IMAGES[30:], TARGETS[30:])], None),
        data.DataLoader([{"image": x, "label": y, "path": "p"} for x, y in DATASET], 16),
        data.TensorDataset(IMAGES, nn.functional.one_hot(TARGETS)),
    ],
)
def test_a_data_set_gives_each_row_once_with_its_label_and_image(inputs):
    model, state = network(), torch.get_rng_state()
    rows = from_model(model, inputs, classes=["a", "b", "c"])
    assert rows.proba == pytest.approx(EXPECTED, abs=1e-5)
    assert rows.labels.to_list() == ["abc"[target] for target in TARGETS]
    assert np.asarray(rows.row(41).item.image.image()) == pytest.approx(IMAGES[41, 0] * 255, abs=1)
    assert torch.equal(state, torch.get_rng_state()) or isinstance(inputs.sampler, Shuffler)


def test_a_sampler_of_some_rows_gives_their_positions_as_ids_and_the_data_set_its_classes():
    dataset = data.TensorDataset(IMAGES, TARGETS)
    dataset.classes = ["a", "b", "c"]
    rows = from_model(network(), data.DataLoader(dataset, sampler=data.SubsetRandomSampler([7, 2])))
    assert (rows.ids.to_list(), rows.labels.to_list()) == ([7, 2], ["b", "c"])
    assert rows.proba == pytest.approx(EXPECTED[[7, 2]], abs=1e-5)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_traced_and_exported_modules_run():
    model = network().eval()
    for frozen in (torch.jit.trace(model, IMAGES), torch.export.export(model, (IMAGES,)).module()):
        assert from_model(frozen, DATASET).proba == pytest.approx(EXPECTED, abs=1e-5)


def test_a_module_of_two_arguments_and_two_outputs():
    class Both(nn.Module):
        def forward(self, left, right):
            return left, left - right

    left, right = torch.randn(2, 50, 3)
    for inputs in (data.TensorDataset(left, right, TARGETS), {"right": right, "left": left}):
        rows = from_model(Both(), inputs, output=1)
        assert rows.proba == pytest.approx((left - right).softmax(1).numpy(), abs=1e-6)


@pytest.mark.parametrize("fails", [False, True])
def test_it_runs_in_eval_mode_without_gradients_and_leaves_no_trace(fails):
    model, seen = network(), []
    model[1].eval()
    modes = [module.training for module in model.modules()]

    def watch(module, _):
        seen.append(module.training or torch.is_grad_enabled())
        assert not fails

    model[4].register_forward_pre_hook(watch)
    if fails:
        with pytest.raises(AssertionError):
            from_model(model, IMAGES, features="1")
    else:
        from_model(model, IMAGES, features="1")
    assert seen == [False]
    assert [module.training for module in model.modules()] == modes
    assert torch.is_grad_enabled()
    assert not any(module._forward_hooks for module in model.modules())


def test_inputs_go_to_the_modules_device_and_precision():
    model = network().to("meta", torch.bfloat16)

    def report(_, arguments):
        raise LookupError(arguments[0].device.type, arguments[0].dtype)

    model.register_forward_pre_hook(report)
    with pytest.raises(LookupError, match=r"meta.*bfloat16"):
        from_model(model, IMAGES)
    assert from_model(network().bfloat16(), IMAGES).proba == pytest.approx(EXPECTED, abs=0.01)


def test_features_are_a_layers_output_before_the_next_overwrites_it():
    model = network().eval()
    rows = from_model(model, IMAGES, features="1", batch_size=16)
    assert rows.features == pytest.approx(model[:2](IMAGES).mean((2, 3)).detach().numpy(), abs=1e-5)
    assert from_model(model, IMAGES, features=model[3]).features.shape == (50, 64)


@pytest.mark.parametrize("outputs", [1, 3])
def test_logits_from_0_to_1_are_not_taken_for_probabilities(outputs):
    model = network(outputs=outputs).eval()
    model[-1].weight.data /= 10
    model[-1].bias.data[:] = 0.5
    assert from_model(model, IMAGES).kind == "logits"


def test_one_logit_and_its_sigmoid_are_the_same_binary_model():
    dataset = data.TensorDataset(IMAGES, (TARGETS == 0).float()[:, None])
    logit = from_model(network(outputs=1), dataset, classes=["no", "yes"])
    assert logit.proba == pytest.approx(
        from_model(network(nn.Sigmoid(), outputs=1), IMAGES).proba, abs=1e-6
    )
    assert logit.labels[:2].to_list() == ["yes", "no"]


@pytest.mark.parametrize(
    ("model", "inputs", "options", "cause"),
    [
        (network(nn.Sigmoid()), IMAGES, {}, "multi-label"),
        (network(), data.TensorDataset(IMAGES, torch.ones(50, 3)), {}, "multi-label"),
        (network(outputs=1), data.TensorDataset(IMAGES, torch.rand(50)), {}, "regression"),
        (network(outputs=1), DATASET, {}, "regression"),
        (network(), IMAGES, {"features": "fc"}, "no layer 'fc'.*'5'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, inputs, options, cause):
    with pytest.raises(bc.InputError, match=cause):
        from_model(model, inputs, **options)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tensors_work_wherever_arrays_do(dtype):
    scores, features = (torch.randn(400, n).to(dtype).requires_grad_() for n in (3, 5))
    images, labels = torch.rand(400, 3, 5, 5).to(dtype).requires_grad_(), scores.argmax(1)

    def results(form):
        rows = bc.Predictions(
            form(scores),
            form(torch.arange(3)),
            labels=list(form(labels)),
            ids=form(torch.arange(400) + 5),
            items=form(images),
            features=list(form(features)),
        )
        terms = {"shareable": form(features[:, 0] > 0), "cost": form(features[:, 1].abs())}
        tree = bc.build_tree(rows, max_cases=4, **terms)
        return [
            tree.summary(),
            tree.explain(form(-scores[0].abs())).summary(),
            tree.evaluate(form(scores)).summary(),
            tree.boundary(*form(torch.arange(2)), form(scores)).summary(),
            tree.explain(rows)[form(labels == 1)].summary(),
            bc.compare(form(labels), form(-scores), labels=form(labels)).summary(),
            bc.compare(form(scores[:, 0]), form(scores[:, 1])).summary(),
        ]

    def as_array(tensor):
        return (tensor.float() if tensor.is_floating_point() else tensor).detach().numpy()

    assert results(lambda tensor: tensor) == results(as_array)


class HeadFirst(nn.Module):
    """Its last layer is not the one that is registered last."""

    def __init__(self):
        super().__init__()
        self.head, self.body = nn.Linear(7, 3), nn.Linear(36, 7)

    def forward(self, images):
        return self.head(self.body(images.flatten(1)).relu()).softmax(1)


def test_features_true_takes_what_enters_the_layer_that_is_called_last():
    model = HeadFirst()
    expected = model.body(IMAGES.flatten(1)).relu().detach().numpy()
    rows = from_model(model, IMAGES, features=True, batch_size=16)
    np.testing.assert_allclose(rows.features, expected, atol=1e-6)
    assert from_model(model, IMAGES, features=False).features is None

    pooled = nn.Conv2d(1, 5, 3), nn.Conv2d(5, 3, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    assert from_model(nn.Sequential(*pooled), IMAGES, features=True).features.shape == (50, 5)
