BEGIN TRANSACTION;
CREATE TABLE "django_migrations" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "app" varchar(255) NOT NULL, "name" varchar(255) NOT NULL, "applied" datetime NOT NULL);
INSERT INTO "django_migrations" VALUES(1,'robots_editor','0001_initial','2026-12-30 01:34:27.086285');
INSERT INTO "django_migrations" VALUES(2,'robots_editor','0002_choices','2026-12-30 01:34:27.097512');
CREATE TABLE "robots_editor_revision" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "host" varchar(255) NOT NULL, "text" text NOT NULL, "author" varchar(255) NOT NULL, "saved_at" datetime NOT NULL, "blocked" varchar(255) DEFAULT '' NOT NULL);
INSERT INTO "robots_editor_revision" VALUES(1,'','User-agent: GPTBot
Disallow: /
','first','2026-12-30 01:34:27.104517','seo');
INSERT INTO "robots_editor_revision" VALUES(2,'','User-agent: GPTBot
Disallow: /
# Café
','second','2026-12-30 01:34:27.117819','');
INSERT INTO "robots_editor_revision" VALUES(3,'shop.site.test','User-agent: *
Disallow: /basket/
','first','2026-12-30 01:34:27.121060','');
INSERT INTO "robots_editor_revision" VALUES(4,'gone.site.test','# gone
','first','2026-12-30 01:34:27.123534','');
CREATE TABLE "robots_editor_robotstext" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "host" varchar(255) NOT NULL UNIQUE, "text" text NOT NULL, "version" integer unsigned NOT NULL CHECK ("version" >= 0), "blocked" varchar(255) DEFAULT '' NOT NULL);
INSERT INTO "robots_editor_robotstext" VALUES(1,'','User-agent: GPTBot
Disallow: /
# Café
',2,'');
INSERT INTO "robots_editor_robotstext" VALUES(2,'shop.site.test','User-agent: *
Disallow: /basket/
',1,'');
CREATE INDEX "robots_editor_revision_host_03d4da9b" ON "robots_editor_revision" ("host");
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('django_migrations',2);
INSERT INTO "sqlite_sequence" VALUES('robots_editor_robotstext',3);
INSERT INTO "sqlite_sequence" VALUES('robots_editor_revision',4);
COMMIT;
