import threading

from tests.support.server import Raw, completion


def test_no_request_is_lost_on_a_connection_that_llama_cpp_has_finished_with(serve, study):
    connection = threading.local()  # the server has a thread for each

    def hangs_up_after_a_stream(request):
        if hasattr(connection, "is_spent"):
            return Raw(body=None)
        connection.is_spent = True
        return Raw(200, completion(study.respond(request), request), {"Server": "llama.cpp"})

    result = study(serve(hangs_up_after_a_stream), {"stream": True}, days=1)
    assert result.status == "finished"
    assert result.table("model_calls").height > 1
    assert result.table("failed_attempts").is_empty()
