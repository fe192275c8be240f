from flask import Flask, abort, request

from robots_middleware import add_tags, noindex
from robots_middleware.flask import Robots

from . import blog

app = Flask(__name__)
Robots(app, blog.make_policy())


@app.get("/")
def home():
    return blog.home()


@app.get("/posts/<slug>")
def post(slug):
    found = blog.find(slug) or abort(404)
    if found.draft:
        add_tags("noindex")
    return blog.page(found.title)


@app.get("/account/")
@noindex
def account():
    return blog.page("Your account")


@app.get("/search")
def search():
    return blog.search(request.args.get("q", ""), request.args.get("page", "1"))
