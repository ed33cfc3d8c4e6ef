"""A Django REST framework service, described by drf-spectacular. It checks no rule or tenant."""

import random
from datetime import timedelta
from wsgiref.simple_server import WSGIRequestHandler, make_server

import django
from django.conf import settings

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=["rest_framework", "drf_spectacular"],
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
        "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
        "PAGE_SIZE": 25,
        "UNAUTHENTICATED_USER": None,
    },
    ROOT_URLCONF=__name__,
    SECRET_KEY="only for tests",
    TIME_ZONE="UTC",
)
django.setup()

# Django must be set up before its models are imported.
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.urls import include, path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView
from rest_framework import routers, serializers, viewsets
from rest_framework.decorators import api_view
from rest_framework.response import Response

STARTED = timezone.now()


class Record(models.Model):
    class Meta:
        abstract = True
        app_label = "library"
        ordering = ("id",)


class Organization(Record):
    name = models.CharField(max_length=40)


class Member(Record):
    organization = models.ForeignKey(Organization, models.CASCADE)
    card = models.CharField(max_length=12, unique=True)


class Book(Record):
    organization = models.ForeignKey(Organization, models.CASCADE)
    barcode = models.CharField(max_length=12, unique=True)


class Loan(Record):
    member = models.ForeignKey(Member, models.CASCADE)
    book = models.ForeignKey(Book, models.CASCADE)
    deposit = models.DecimalField(max_digits=6, decimal_places=2)
    lent_at = models.DateTimeField(default=timezone.now, editable=False)
    due_on = models.DateField()


MODELS = (Organization, Member, Book, Loan)


def seed():
    chance = random.Random(1)
    for model in reversed(MODELS):
        model.objects.all().delete()
    for key, name in enumerate(("Alder", "Birch"), 1):
        Organization.objects.create(id=key, name=name)
    for n in range(1, 31):
        Member.objects.create(id=n, organization_id=1 + n % 2, card=f"M-{200 + n}")
        Book.objects.create(id=n, organization_id=1 + n % 2, barcode=f"B-{700 + n}")
    for n in range(1, 19):
        lent = STARTED - timedelta(days=3 * n, minutes=chance.randrange(900))
        Loan.objects.create(
            id=n,
            member_id=chance.randrange(2 - n % 2, 31, 2),
            book_id=n,
            deposit=chance.randrange(5, 30),
            lent_at=lent,
            due_on=lent.date() + timedelta(days=14),
        )


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def reset(_):
    seed()
    return Response(status=204)


router = routers.DefaultRouter()
with connection.schema_editor() as editor:
    for model in MODELS:
        editor.create_model(model)
        meta = type("Meta", (), {"model": model, "fields": "__all__"})
        serializer = type(model.__name__, (serializers.ModelSerializer,), {"Meta": meta})
        members = {"queryset": model.objects.all(), "serializer_class": serializer}
        views = type(f"{model.__name__}ViewSet", (viewsets.ModelViewSet,), members)
        router.register(f"{model.__name__.lower()}s", views)
urlpatterns = [
    path("api/v1/", include(router.urls)),
    path("api/v1/reset/", reset),
    path("schema/", SpectacularAPIView.as_view()),
]


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *_):
        pass


seed()
server = make_server("127.0.0.1", 0, get_wsgi_application(), handler_class=QuietHandler)
print(f"http://127.0.0.1:{server.server_port}/", flush=True)
server.serve_forever()
