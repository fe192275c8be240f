"""A whole Django project in one file. In yours, the settings go in settings.py and the patterns in urls.py."""

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import Http404, HttpResponse
from django.urls import path

from robots_middleware import add_tags, noindex

from . import blog

settings.configure(
    ALLOWED_HOSTS=["blog.example", "127.0.0.1", "localhost"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["robots_middleware.django"],
    MIDDLEWARE=["robots_middleware.django.RobotsMiddleware", "django.middleware.common.CommonMiddleware"],
    ROBOTS_POLICY=blog.make_policy(),
)


def home(request):
    return HttpResponse(blog.home())


def post(request, slug):
    found = blog.find(slug)
    if found is None:
        raise Http404
    if found.draft:
        add_tags("noindex")
    return HttpResponse(blog.page(found.title))


@noindex
def account(request):
    return HttpResponse(blog.page("Your account"))


def search(request):
    return HttpResponse(blog.page("Search"))


urlpatterns = [path("", home), path("posts/<slug>", post), path("account/", account), path("search", search)]
app = get_wsgi_application()
