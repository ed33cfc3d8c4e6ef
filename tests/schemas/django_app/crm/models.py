"""Users belong to any number of organizations, through memberships."""

import uuid

from django.conf import settings
from django.db import models


class Organization(models.Model):
    name = models.CharField(max_length=100)
    slug = models.SlugField(unique=True)


class Membership(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    role = models.CharField(max_length=10)

    class Meta:
        unique_together = (("organization", "user"),)


class Contact(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE)
    referred_by = models.ForeignKey("self", models.SET_NULL, null=True)
    name = models.CharField(max_length=100)
    email = models.EmailField()
    phone = models.CharField(max_length=20, blank=True)


class Order(models.Model):
    public_id = models.UUIDField(default=uuid.uuid4, unique=True)
    contact = models.ForeignKey(Contact, models.CASCADE)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT)
    reference = models.CharField(max_length=12, unique=True)
    status = models.CharField(max_length=10)
    quantity = models.PositiveSmallIntegerField()
    total = models.DecimalField(max_digits=8, decimal_places=2)
    options = models.JSONField(default=dict)
    note = models.TextField(blank=True)
    is_deleted = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)


class Draft(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    title = models.CharField(max_length=100)
    body = models.TextField()


class Webhook(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE)
    url = models.URLField()


class AuditLog(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE)
    action = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)
