// The certified oidc-provider, with a sign-in step that a test can steer.
// Usage: node server.js PORT WAYBILL_URL CLIENT_SECRET

import { createSign, generateKeyPairSync, randomUUID } from "node:crypto";
import { json } from "node:stream/consumers";

import Provider from "oidc-provider";

const [port, waybill, secret] = process.argv.slice(2);
const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const keys = { published: newKey(), unknown: newKey() };

// `roles` by subject, and `forgery`: the claims to change in ID tokens, and the key to sign with.
let switches = {};

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "waybill",
      client_secret: secret,
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: [`${waybill}/auth/callback/`],
      post_logout_redirect_uris: [`${waybill}/auth/signed-out/`],
    },
  ],
  acrValues: ["password", "second-factor"],
  claims: { openid: ["sub"], email: ["email"], profile: ["name"], staff: ["roles"] },
  cookies: { keys: [randomUUID()] },
  jwks: { keys: [keys.published.export({ format: "jwk" })] },
  features: {
    devInteractions: { enabled: false },
    introspection: { enabled: true },
    revocation: { enabled: true },
  },
  rotateRefreshToken: true,
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({
      sub,
      name: sub.toUpperCase(),
      email: `${sub}@example.com`,
      roles: switches.roles?.[sub] ?? [],
    }),
  }),
});

async function interact(ctx) {
  const { error, ...login } = await json(ctx.req);
  const { prompt, session, grantId, params } = await provider.interactionDetails(ctx.req, ctx.res);
  let result = { login };
  if (error) {
    result = { error };
  } else if (prompt.name === "consent") {
    const grant = grantId
      ? await provider.Grant.find(grantId)
      : new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    result = { consent: { grantId: await grant.save() } };
  }
  ctx.status = 303;
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
}

function forge(idToken, { key = "published", ...changes }) {
  const [header, payload] = idToken.split(".");
  const claims = { ...JSON.parse(Buffer.from(payload, "base64url")), ...changes };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  return `${signed}.${createSign("RSA-SHA256").update(signed).sign(keys[key], "base64url")}`;
}

provider.use(async (ctx, next) => {
  if (ctx.path === "/switches") {
    switches = await json(ctx.req);
    ctx.status = 204;
  } else if (ctx.path.startsWith("/interaction/")) {
    await interact(ctx);
  } else {
    await next();
    if (switches.forgery && ctx.body?.id_token) {
      ctx.body.id_token = forge(ctx.body.id_token, switches.forgery);
    }
  }
});

provider.listen(Number(port), "127.0.0.1");
