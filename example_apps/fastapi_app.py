from fastapi import FastAPI, HTTPException
from fastapi.responses import HTMLResponse

from robots_middleware import add_tags, noindex
from robots_middleware.starlette import RobotsMiddleware

from . import blog

app = FastAPI(default_response_class=HTMLResponse)
app.add_middleware(RobotsMiddleware, policy=blog.make_policy())


@app.get("/")
def home():
    return blog.home()


@app.get("/posts/{slug}")
def post(slug: str):
    found = blog.find(slug)
    if found is None:
        raise HTTPException(404)
    if found.draft:
        add_tags("noindex")
    return blog.page(found.title)


@app.get("/account/")
@noindex
def account():
    return blog.page("Your account")


@app.get("/search")
def search(q: str = "", page: str = "1"):
    return blog.search(q, page)
