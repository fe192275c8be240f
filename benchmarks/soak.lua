-- Every request has a path, a host and a User-Agent that no earlier request had.
local agents = {
  "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.%d.0 Safari/537.36",
  "Mozilla/5.0 (compatible; Googlebot/2.%d; +http://www.google.com/bot.html)",
  "Mozilla/5.0 (compatible; GPTBot/1.%d; +https://openai.com/gptbot)",
  "UnknownBot%d/1.0 (+https://bot.test)",
  "client-%d",
}
local paths = {
  "/posts/%d", "/private-1/%d", "/account/%d?sort=new", "/caf%%C3%%A9/%%FF%d.pdf", "/posts/a?page=%d",
  "/robots.txt?%d", "/sitemap.xml?%d",
}
local hosts = { "tenant%d.site.test", "other%d.test", "a.b%d.site.test:8443" }
local serial, threads = 0, {}
unexpected = 0

function setup(thread) table.insert(threads, thread) end

function init(arguments) serial = tonumber(arguments[1]) end

function request()
  serial = serial + 1
  local function pick(forms) return string.format(forms[serial % #forms + 1], serial) end
  return wrk.format("GET", pick(paths), { Host = pick(hosts), ["User-Agent"] = pick(agents) })
end

function response(status)
  if status ~= 200 and status ~= 403 then unexpected = unexpected + 1 end
end

function done(summary)
  local failed = summary.errors
  local errors = threads[1]:get("unexpected") + failed.connect + failed.read + failed.write + failed.timeout
  io.write(string.format("errors: %d\n", errors))
end
