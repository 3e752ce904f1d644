"""The built-in datasets as the API knows them, before any worker has loaded one."""

from collections.abc import Iterable

from core.specs.base import Record
from core.specs.dataset import ImageShape, LabelCounts, Schema, Summary


class Builtin(Record):
    name: str
    credit: str
    summary: Summary


def _images(side: int, channels: int, classes: dict[str, int], test_rows: int) -> Summary:
    shape = ImageShape(height=side, width=side, channels=channels)
    layout = Schema(kind="images", rows=sum(classes.values()), image=shape)
    return Summary(layout=layout, label_counts=LabelCounts(classes=classes, test_rows=test_rows))


def _table(columns: Iterable[str], classes: dict[str, int]) -> Summary:
    layout = Schema(kind="table", rows=sum(classes.values()), columns=dict.fromkeys(columns, "number"))
    return Summary(layout=layout, label_counts=LabelCounts(classes=classes))


def _digits(*counts: int) -> dict[str, int]:
    return {str(digit): count for digit, count in enumerate(counts)}


_CLOTHES = "Ankle boot,Bag,Coat,Dress,Pullover,Sandal,Shirt,Sneaker,T-shirt/top,Trouser"
_OBJECTS = "airplane,automobile,bird,cat,deer,dog,frog,horse,ship,truck"
_FLOWER = "sepal length (cm),sepal width (cm),petal length (cm),petal width (cm)"
_ASSAYS = (
    "alcohol,malic_acid,ash,alcalinity_of_ash,magnesium,total_phenols,flavanoids,nonflavanoid_phenols,"
    "proanthocyanins,color_intensity,hue,od280/od315_of_diluted_wines,proline"
)
_UCI = "UCI Machine Learning Repository, through scikit-learn"

BUILTINS = {
    "mnist": Builtin(
        name="MNIST",
        credit="LeCun, Cortes and Burges",
        summary=_images(28, 1, _digits(6903, 7877, 6990, 7141, 6824, 6313, 6876, 7293, 6825, 6958), 10_000),
    ),
    "fashion-mnist": Builtin(
        name="Fashion-MNIST",
        credit="Zalando SE",
        summary=_images(28, 1, dict.fromkeys(_CLOTHES.split(","), 7000), 10_000),
    ),
    "usps": Builtin(
        name="USPS",
        credit="Hull",
        summary=_images(16, 1, _digits(1553, 1269, 929, 824, 852, 716, 834, 792, 708, 821), 2007),
    ),
    "cifar10": Builtin(
        name="CIFAR-10",
        credit="Krizhevsky",
        summary=_images(32, 3, dict.fromkeys(_OBJECTS.split(","), 6000), 10_000),
    ),
    "digits": Builtin(
        name="Digits",
        credit=_UCI,
        summary=_images(8, 1, _digits(178, 182, 177, 183, 181, 182, 181, 179, 174, 180), 0),
    ),
    "iris": Builtin(
        name="Iris",
        credit=_UCI,
        summary=_table(_FLOWER.split(","), {"setosa": 50, "versicolor": 50, "virginica": 50}),
    ),
    "wine": Builtin(
        name="Wine",
        credit=_UCI,
        summary=_table(_ASSAYS.split(","), {"class_0": 59, "class_1": 71, "class_2": 48}),
    ),
}
