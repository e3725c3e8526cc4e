// With a validator, Swagger UI would send this service's address to an outside host.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#api", validatorUrl: null });
