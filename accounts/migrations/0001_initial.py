import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import accounts.fields
import accounts.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Person",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                ("issuer", models.CharField()),
                ("subject", models.CharField()),
                ("name", models.CharField(blank=True)),
                (
                    "email",
                    models.CharField(blank=True, help_text="For display only: it proves nothing."),
                ),
                ("language", models.CharField(blank=True)),
                ("is_active", models.BooleanField(default=True)),
                (
                    "is_demo",
                    models.BooleanField(
                        default=False, help_text="They signed in to `waybill demo`."
                    ),
                ),
                (
                    "roles_read_at",
                    models.DateTimeField(help_text="From OIDC_ROLES_CLAIM.", null=True),
                ),
                ("groups", models.ManyToManyField(related_name="people", to="auth.group")),
            ],
            bases=(accounts.models.Actor, models.Model),
        ),
        migrations.CreateModel(
            name="Credential",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("sign_in", "Sign In"),
                            ("step_up", "Step Up"),
                            ("mirror", "Mirror"),
                        ]
                    ),
                ),
                ("access_token", accounts.fields.EncryptedField(blank=True)),
                ("refresh_token", accounts.fields.EncryptedField(blank=True)),
                ("id_token", accounts.fields.EncryptedField(blank=True)),
                ("granted_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                (
                    "refresh_expires_at",
                    models.DateTimeField(help_text="If the provider says.", null=True),
                ),
                ("refreshing_until", models.DateTimeField(null=True)),
                ("renewals", models.IntegerField(default=0)),
                (
                    "lapsed_at",
                    models.DateTimeField(
                        help_text="When the provider refused to renew it.", null=True
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="credentials",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="person",
            constraint=models.UniqueConstraint(fields=("issuer", "subject"), name="person_once"),
        ),
        migrations.AddConstraint(
            model_name="credential",
            constraint=models.UniqueConstraint(fields=("person", "kind"), name="credential_once"),
        ),
        migrations.AddConstraint(
            model_name="credential",
            constraint=models.UniqueConstraint(
                condition=models.Q(("kind", "mirror")), fields=("kind",), name="one_mirror_operator"
            ),
        ),
    ]
